site_name: rlcompose
site_dir: build/site
use_directory_urls: false
hooks: [docs/frontPages.py]
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }
markdown_extensions: [tables, pymdownx.superfences, { toc: { permalink: true, toc_depth: 3 } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.venv/linked]
          options:
            allow_inspection: false
            docstring_style: null
            filters: ["!^_", "^__call__$"]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - Home: index.md
  - Start:
      - tutorial.md
      - any-environment.md
      - cooperative.md
      - migrating.md
      - troubleshooting.md
      - glossary.md
  - Train and compare: [training.md, studies.md, comparing.md, pictures.md, exporting.md]
  - Bring your own: [pieces.md, learners.md, external-worlds.md, tensorflow1.md]
  - Behaviour and people: [behaviour.md, cloning.md, people.md, online.md]
  - Tasks: [chase.md, scenarios.md, mujoco.md, newcomer.md, graphs.md, handover.md, dispatch.md]
  - Results: [results.md, performance.md]
  - Reference:
      - algorithms.md
      - reference.md
      - reference/learning.md
      - reference/environments.md
      - reference/analysis.md
      - reference/tasks.md
      - reference/tensorflow1.md
      - formats.md
      - CHANGELOG.md
  - Contribute: [contributing.md, architecture.md]
