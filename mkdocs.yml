site_name: rhm-theory
site_dir: build/site
use_directory_urls: false
hooks: [docs/hooks.py]
extra_css: [docs/math.css]
watch: [README.md, CHANGELOG.md]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - docs/tutorial.md
  - Train:
      - docs/learners.md
      - docs/own-network.md
      - docs/token-prediction.md
      - docs/diffusion.md
      - docs/sweeps.md
  - Bring your own:
      - docs/grammars.md
      - docs/your-data.md
      - docs/importing.md
  - Analyse and publish:
      - docs/looking-inside.md
      - docs/plots.md
      - docs/papers.md
  - Theory and evidence:
      - docs/theory.md
      - docs/theory-grammars.md
      - docs/theory-tokens.md
      - docs/theory-lazy.md
      - docs/theory-limits.md
      - The gallery of evidence: docs/figures.md
  - Reference:
      - api/rhm_theory.md
      - api/rhm_simulations.md
      - api/rhm_validation.md
      - docs/formats.md
      - docs/performance.md
      - docs/architecture.md
      - CHANGELOG.md

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer, toc.follow]

markdown_extensions:
  - pymdownx.arithmatex: {generic: true, inline_syntax: [dollar], block_syntax: []}
  - pymdownx.betterem  # or the star of one P* would pair with the next
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 2}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., simulations, validation]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
