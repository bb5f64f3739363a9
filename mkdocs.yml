site_name: gazelab
strict: true
# So that site/index.html opens from disk. Only its search needs `mkdocs serve`.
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
  navigation_depth: 3
extra_css: [style.css]

markdown_extensions:
  - codehilite: { noclasses: true, pygments_style: sas, guess_lang: false }

nav:
  - Home: README.md
  - Begin:
      - guides/install.md
      - guides/terms.md
      - guides/gallery.md
      - tutorials/own-study.md
      - tutorials/notebook.md
      - tutorials/gaze3p.md
  - Guides:
      - Set up:
          - guides/design.md
          - guides/screens.md
          - guides/media.md
          - guides/areas.md
          - guides/texts.md
          - guides/triggers.md
          - guides/infants.md
          - guides/simulate.md
          - guides/extend.md
      - Record:
          - guides/first-run.md
          - guides/run-a-session.md
          - guides/corrections.md
          - guides/changes.md
      - Analyse:
          - guides/import.md
          - guides/viewer.md
          - guides/analyse.md
          - guides/mixed-models.md
          - guides/time-courses.md
          - guides/predict.md
          - guides/cluster.md
      - Your kind of study:
          - guides/reading.md
          - guides/visual-world.md
          - guides/pupil.md
          - guides/saccades.md
          - guides/scenes.md
          - guides/motion.md
      - Share:
          - guides/bids.md
          - guides/release.md
          - guides/streams.md
          - reference/sharing.md
      - Gaze3P:
          - guides/stimuli.md
          - guides/reproduce.md
          - guides/validation-study.md
  - Reference:
      - Names:
          - reference/commands.md
          - reference/settings.md
          - reference/columns.md
          - reference/api.md
          - reference/files.md
          - reference/input-formats.md
      - Methods:
          - reference/timing.md
          - reference/methods.md
          - reference/statistics.md
          - reference/power.md
          - reference/prediction.md
          - reference/privacy.md
          - reference/streams.md
      - Evidence:
          - reference/limits.md
          - reference/published.md
          - reference/false-positives.md
          - reference/speed.md
      - reference/architecture.md
