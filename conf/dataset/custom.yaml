# Your own pictures, DICOM or NIfTI. docs/data.md has the layouts, and docs/scans.md the rules.
name: custom
layout: auto # or folders, to ignore any table that lies beside the class folders
path: null # a folder, a zip, or a table of paths and labels
table: null # a clinical sheet or a table of paths, for the scans in dataset.path
columns: # the table's own headings, where they are not these
  path: null
  label: null
  patient: null
  site: null
  split: null
  mask: null
patient_pattern: null # finds the id in a file's name or path, such as '^(\w+)_\d+'. none: never guess ids
classes: null # renames or joins labels: OLD=NEW,OLD=NEW. OLD= leaves one out
series: null # unset: one original axial CT series per examination. Or all, a number, or some text
slices: 16 # of each series or volume, spread over the lungs; or all
positive: null # the class to detect. Unset: taken from the class names, if they make it plain
crop: 0 # pixels: one number, or [top, left, bottom, right]
