# A partner uploads an unknown number of files. Launch once they stop arriving, and pass on their names.
name: burst-of-files
description: Import the partner's files for yesterday once no more are arriving.
schedule: {cron: "0 5 * * *"}
partition: {grain: day, offset: -1}
conditions:
  - name: upload
    type: file
    source: landing
    path: "partner/{{ partition.key }}/*.csv"
    stable_for: 5m
wait: {every: 1m, timeout: 12h}
launch:
  dag: import_files
  conf: {files: "{{ upload.files }}"}
# The deadline alerts even if no file ever arrives, and says what the decision is waiting for.
deadlines:
  - {name: done-by-nine, reach: succeeded, at: "09:00"}
