# `make docs` builds the site. docs/hooks.py chooses its files, so paths start at the repository's root.
site_name: surefloor
strict: true
use_directory_urls: false # so that the site opens from a folder, with no server
hooks: [docs/hooks.py]
extra_css: [docs/site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # fetch nothing from other hosts
  palette: { primary: teal }
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Types are in the signatures, and the docstrings do not repeat them.
            docstring_options: { warn_missing_types: false }
            extensions: [docs/hooks.py:EachOwnDefault]
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true

nav:
  - Home: README.md
  - docs/tutorial.md
  - docs/guarantee.md
  - Certify:
      - docs/guide.md
      - docs/outputs.md
      - docs/segments.md
      - docs/extraction.md
      - docs/labels.md
      - docs/models.md
      - docs/logistic.md
      - docs/noise-free.md
  - Check and deploy:
      - docs/audit.md
      - docs/monitor.md
      - docs/deploy.md
      - docs/export.md
      - docs/scale.md
  - Reference:
      - docs/api.md
      - docs/reference/python.md
      - docs/cli.md
      - docs/reference/commands.md
      - docs/options.md
      - docs/reference/refusals.md
      - docs/tables.md
      - docs/file-format.md
  - Evidence:
      - docs/benchmarks.md
      - docs/validity.md
      - docs/proofs/README.md
      - docs/paper.md
  - Project:
      - CHANGELOG.md
      - CONTRIBUTING.md

# The page of proofs lists them.
not_in_nav: docs/proofs/*.md
