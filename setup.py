"""Maps the four source folders into the one `rlcompose` package. All else is in pyproject.toml."""

from setuptools import find_packages, setup

FOLDERS = {
    "rlcompose": "src",
    "rlcompose.environment": "environment",
    "rlcompose.visualize": "visualize",
    "rlcompose.exec": "exec",
}

setup(
    package_dir=FOLDERS,
    packages=[*FOLDERS, *(f"{name}.{sub}" for name, folder in FOLDERS.items() for sub in find_packages(folder))],
    package_data={"rlcompose": ["py.typed"], "rlcompose.exec": ["conditions/*"], "": ["*.html", "*.js", "*.css"]},
)
