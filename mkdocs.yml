site_name: gazelab
strict: true
# So that site/index.html opens from disk, with no server.
use_directory_urls: false
exclude_docs: "*.py\n__pycache__/"

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: mkdocs
  highlightjs: false # It would come from an outside address.

markdown_extensions:
  - codehilite: { noclasses: true, guess_lang: false }
