extends: ./strict.yaml
enforce_on:
  clients: [10.1.0.0/16, "2001:db8:1::/48"]
  vlans: [20]
