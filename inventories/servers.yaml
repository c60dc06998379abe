# Servers behind a bastion. All their connections share one tunnel.
#   fleet run -i inventories/servers.yaml servers uptime
defaults:
  protocol: ssh
  user: ops
  key: ~/.ssh/id_ed25519

hosts:
  bastion:
    url: ssh://jump.corp.example:2222
    # Only a host key that is already in ~/.ssh/known_hosts will do.
    trust: strict

groups:
  servers:
    via: bastion
    children: [web, db]
  web:
    vars: {log: /var/log/nginx/error.log}
    hosts:
      - web-[01:12].internal.example
  db:
    vars: {log: /var/log/postgresql/postgresql.log}
    hosts:
      - db-[a:b].internal.example
