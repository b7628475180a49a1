"""The shipped notebook, in a real kernel, and then what a user would do next."""

import nbformat
from nbclient import NotebookClient
from support import ROOT

NEXT = """
import rlcompose as rl

assert experiment.run("fast maxEpisode=1100 pictures=false", "nearness")["episodes"] == 1100
assert run.world.teams.keys() == {"wolves", "sheep"} and run.metrics.episode.tolist() == [500, 1000]
refusals = []
for mistake in (lambda: experiment.run("fast nearnes=2"), experiment.main, lambda: experiment.main(["gamma=7"])):
    try:
        mistake()
    except rl.BadInput as refusal:
        refusals.append(str(refusal)[:12])
print(refusals)
"""


def test_it_trains_resumes_shows_its_pictures_and_outlives_refusals(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "notebook.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(NEXT))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    *_, table, curves, film, last = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    assert "<table" in table[-1].data["text/html"]
    assert curves[-1].data["image/png"].startswith("iVBOR")
    assert "data:image/gif" in film[-1].data["text/html"]
    said = "".join(output.get("text", "") for output in last)
    assert "resuming at episode 1,000" in said
    assert "['unknown key ', 'unrecognized', 'gamma=7: inp']" in said


def test_the_notebook_on_behaviour_gives_its_table_and_four_figures_without_tensorflow():
    notebook = nbformat.read(ROOT / "docs" / "behaviour.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("import sys\nassert 'tensorflow' not in sys.modules"))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": ROOT / "docs"}}).execute()
    _, table, *figures, _ = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    assert "<th>action.right</th>" in table[-1].data["text/html"]
    assert [own[-1].data["image/png"][:5] for own in figures] == ["iVBOR"] * 4
    assert "1.5 less 1.0" in figures[2][0].text
