test: It launches once the files stop coming, with their names
start: 2027-03-02T04:00:00Z
steps:
  - observe: {rule: burst-of-files, condition: upload, files: [partner/2027-03-01/a.csv]}
  - until: 2027-03-02T05:03:00Z
  - observe:
      rule: burst-of-files
      condition: upload
      files: [partner/2027-03-01/a.csv, partner/2027-03-01/b.csv, partner/2027-03-01/notes.txt]
  - wait: 5m
  - expect: {rule: burst-of-files, state: waiting}
  - wait: 1m
  - expect:
      rule: burst-of-files
      runs: 1
      conf: {files: [partner/2027-03-01/a.csv, partner/2027-03-01/b.csv]}
---
test: If no file comes, the deadline is missed at nine
start: 2027-03-02T04:00:00Z
steps:
  - observe: {rule: burst-of-files, condition: upload, files: []}
  - until: 2027-03-02T08:59:00Z
  - expect: {rule: burst-of-files, state: waiting, alerts: []}
  - wait: 2m
  - expect: {rule: burst-of-files, alerts: [deadline_missed]}
  - until: 2027-03-02T17:00:00Z
  - expect: {rule: burst-of-files, state: expired, runs: 0}
