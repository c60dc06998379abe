# A pool of Windows desktops over RDP, with one directory account.
#   export VDI_PASSWORD=...
#   fleet hosts -i inventories/vdi-pool.yaml finance
defaults:
  protocol: rdp
  domain: CORP
  user: svc-fleet
  password: {env: VDI_PASSWORD}
  size: 1920x1080
  layout: us

groups:
  finance:
    vars: {app: Ledger}
    hosts:
      fin-[001:200].corp.example:

  # The desktops that get a new image first.
  canary:
    hosts: ["fin-[001:003].corp.example"]

  # Twenty sessions through a connection broker, each with its own test account.
  logon-test:
    address: broker.corp.example
    load_balance_info: "tsv://MS Terminal Services Plugin.1.Finance"
    user: "test{{ '%02d' | format(host.index) }}"
    password: {env: VDI_TEST_PASSWORD}
    hosts:
      session-[01:20]:
