# Check this file with: tlsgate doctor --config /etc/tlsgate/gate.yaml

policy: baseline   # a shipped policy, or a file; paths count from this folder
enforce: false     # monitor first, and see what `tlsgate policy plan` says of the events
events: /var/log/tlsgate/events.jsonl
metrics: 127.0.0.1:9464

devices:
  # XDP alone, between two interfaces that serve nothing else.
  - name: uplink
    inside: eth1
    outside: eth2

  # A switch, with two pairs of ports and a fallback link.
  # - name: east
  #   switch: 192.0.2.1:9559
  #   ports: [1:2, 5:6]
  #   fallback: eth3
  #   fallback_port: 3
  #   ca: ca.crt
  #   cert: controller.crt
  #   key: controller.key
