extends: ./strict.yaml
block:
  versions: [TLS 1.0]
  groups: [x448]
undetermined: allow
