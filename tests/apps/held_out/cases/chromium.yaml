intranet:
  steps:
    - {fill: {field: Surname, text: Okonkwo}, then: {surname: Okonkwo}}
    - {fill: {field: Staff no., text: "084417"}, then: {staff: "084417"}}
    - {fill: {field: Extension, below: Staff no., text: "3145"}, then: {extension: "3145"}}
    - {fill: {field: Extension, below: Contact name, text: "4026"}, then: {contact-extension: "4026"}}
    - {fill: {field: Location, text: "Block C, room 12"}, then: {location: "Block C, room 12"}}
    - {fill: {field: Charge code, text: EST-417}, then: {code: EST-417}}
    - {fill: {field: Description, text: The tap in the kitchen drips all day.}, then: {description: The tap in the kitchen drips all day.}}
    - {choose: {field: Division, option: Accounts}, then: {division: Accounts}}
    - {choose: {field: Floor, option: Level 1}, then: {floor: Level 1}}
    - {choose: {field: Trade, option: Plumbing}, then: {trade: Plumbing}}
    - {choose: {field: Urgency, option: Emergency}, then: {urgency: Emergency}}
    - {tick: {field: Keys needed}, then: {keys: true}}
    - {tick: {field: Out of hours access}, then: {hours: true}}
    - {tick: {field: Copy to line manager, checked: false}, then: {copy: false}}
    - {click: {text: Send Request}, expect: {text: request has been logged}, then: {send: 1}}
    - {click: {text: Print Form}, then: {print: 1}}
    - {click: {text: Phone book}, expect: {text: Loading phone book}, then: {phone: 1}}
    - {click: {text: Chase, row: J4417}, expect: {text: Reminder sent for J4417}, then: {chase-J4417: 1}}
    - {click: {text: Withdraw, row: Lamp out in stairwell}, then: {withdraw-J4471: 1}}
    - {read: {right_of: Job number, pattern: 'WR/\d{4}/\d{4}'}, value: WR/2027/0583}
    - {read: {right_of: Budget left}, value: "3,418.70"}
    - {read: {row: J4502, below: Cost}, value: "130.00"}
    - {read: {field: Charge code}, value: GEN-000}
    - {wait: {text: Radiator leaking, row: J4410}}
    - {steps: [click: {field: Surname}, type: Hartley, key: Tab, type: "55102"], then: {surname: Hartley, staff: "55102"}}
    - steps:
        - fill: {field: Contact name, text: Front desk}
        - choose: {field: Division, option: Workshop}
        - {click: {text: Send Request}, expect: {text: has been logged}}
      then: {contact: Front desk, division: Workshop, send: 1}
  sabotaged:
    - {fault: dead button, given: "dead('send')", click: {text: Send Request}, expect: {text: has been logged}, then: {send: 1}}
    - {fault: dead button, given: "dead('print')", click: {text: Print Form}, expect: screen-changed, then: {print: 1}}
    - {fault: dead button, given: "stuck('keys')", tick: {field: Keys needed}, then: {keys: true}}
    - {fault: wrong value, given: "alters('staff', /^0/, '')", fill: {field: Staff no., text: "07731"}, then: {staff: "07731"}}
    - {fault: wrong value, given: "cuts('location', 14)", fill: {field: Location, text: Loading bay 2 east}, then: {location: Loading bay 2 east}}
    - {fault: wrong value, given: "locked('code', 'GEN-000')", fill: {field: Charge code, text: GEN-008}, then: {code: GEN-008}}
    - {fault: wrong value, given: "slips('floor', 'Level 10')", choose: {field: Floor, option: Level 1}, then: {floor: Level 1}}
    - {fault: error message, given: "fails('send', 'Error 80040e14: request not logged')", click: {text: Send Request}, expect: {text: logged}, then: {send: 1}}
    - {fault: error message, given: "fails('chase-J4410', 'No reminder sent for J4410')", click: {text: Chase, row: J4410}, expect: {text: Reminder sent}, then: {chase-J4410: 1}}
    - {fault: similar row, given: "renamed('J4417', 'J4411')", click: {text: Withdraw, row: J4417}, expect: {text: withdrawn}, then: {withdraw-J4417: 1}}
    - {fault: similar row, given: "renamed('Accounts', 'Accounts Receivable')", choose: {field: Division, option: Accounts}, then: {division: Accounts}}
    - {fault: similar row, given: "renamed('J4502', 'J4502/2')", click: {text: Chase, row: J4502}, expect: {text: Reminder sent}, then: {chase-J4502: 1}}
    - {fault: late dialog, given: "interrupted('surname', 5)", fill: {field: Surname, text: Featherstone}, then: {surname: Featherstone}}
    - {fault: late dialog, given: "asks('send', 'A similar job is already open.')", click: {text: Send Request}, expect: {text: has been logged}, then: {send: 1}}

backups:
  steps:
    - {fill: {field: Policy name, text: Finance shares}, then: {name: Finance shares}}
    - {fill: {field: Source path, text: /var/lib/postgresql}, then: {path: /var/lib/postgresql}}
    - {fill: {field: Retention, text: "90"}, then: {retention: "90"}}
    - {fill: {field: Alert address, text: ops-team@example.net}, then: {alerts: ops-team@example.net}}
    - {fill: {field: Bandwidth limit, text: "200", seek: true}, then: {limit: "200"}}
    - {choose: {field: Frequency, option: Weekly}, then: {frequency: Weekly}}
    - {choose: {field: Frequency, option: Every 6 hours}, then: {frequency: Every 6 hours}}
    - {choose: {field: Destination, option: vault-east-2}, then: {bucket: vault-east-2}}
    - {tick: {field: Encrypt at rest}, then: {encrypt: true}}
    - {tick: {field: Compression, checked: false}, then: {compress: false}}
    - {tick: {field: Compression}, then: {compress: true}}
    - {tick: {field: Included, row: files-02}, then: {include-files-02: true}}
    - {click: {text: Save changes}, expect: {text: Policy updated}, then: {save: 1}}
    - {click: {text: Test connection}, expect: {text: Connection succeeded}, then: {test: 1}}
    - {click: {text: Audit log}, then: {audit: 1}}
    - {click: {text: Run now, row: files-02}, expect: {text: Backup started on files-02}, then: {run-files-02: 1}}
    - {click: {text: Run now, row: build-01, seek: true}, expect: {text: Backup started}, then: {run-build-01: 1}}
    - {click: {text: Pause policy, seek: true}, expect: {text: Policy paused}, then: {pause: 1}}
    - {click: {text: Got it, optional: true}}
    - {read: {below: Space used}, value: 742.6 GB}
    - {read: {below: Last snapshot, pattern: 'snap-[0-9a-f]{6}'}, value: snap-83f2c7}
    - {read: {right_of: files-02}, value: Overdue}
    - {read: {row: erp-test, pattern: '\d+ GB', seek: true}, value: 118 GB}
    - {read: {field: Frequency}, value: Daily}
    - {wait: {text: Healthy, row: files-01}}
    - steps:
        - fill: {field: Retention (days), text: "14"}
        - tick: {field: Verify afterwards}
        - {click: {text: Save changes}, expect: {text: Policy updated}}
      then: {retention: "14", verify: true, save: 1}
  sabotaged:
    - {fault: dead button, given: "dead('save')", click: {text: Save changes}, expect: screen-changed, then: {save: 1}}
    - {fault: dead button, given: "stuck('encrypt')", tick: {field: Encrypt at rest}, then: {encrypt: true}}
    - {fault: dead button, given: "dead('run-files-01')", click: {text: Run now, row: files-01}, expect: {text: Backup started}, then: {run-files-01: 1}}
    - {fault: wrong value, given: "cuts('retention', 2)", fill: {field: Retention, text: "365"}, then: {retention: "365"}}
    - {fault: wrong value, given: "alters('path', '_', '-')", fill: {field: Source path, text: /srv/team_share}, then: {path: /srv/team_share}}
    - {fault: wrong value, given: "slips('bucket', 'vault-east-1')", choose: {field: Destination, option: vault-west-1}, then: {bucket: vault-west-1}}
    - {fault: error message, given: "fails('test', 'Connection failed')", click: {text: Test connection}, expect: {text: Connection succeeded}, then: {test: 1}}
    - {fault: error message, given: "fails('save', 'The policy could not be updated')", click: {text: Save changes}, expect: {text: updated}, then: {save: 1}}
    - {fault: error message, given: "fails('run-files-02', 'Backup on files-02 was never started')", click: {text: Run now, row: files-02}, expect: {text: started}, then: {run-files-02: 1}}
    - {fault: similar row, given: "renamed('files-02', 'files-02-dr')", click: {text: Run now, row: files-02}, expect: {text: Backup started}, then: {run-files-02: 1}}
    - {fault: similar row, given: "renamed('crm-01', 'crm-07')", click: {text: Run now, row: crm-01, seek: true}, expect: {text: Backup started}, then: {run-crm-01: 1}}
    - {fault: similar row, given: "renamed('files-02', 'files-03')", tick: {field: Included, row: files-02}, then: {include-files-02: true}}
    - {fault: late dialog, given: "interrupted('alerts', 7)", fill: {field: Alert address, text: storage@example.org}, then: {alerts: storage@example.org}}
    - {fault: late dialog, given: "asks('compress', 'Existing snapshots will grow.')", tick: {field: Compression, checked: false}, then: {compress: false}}

shipment:
  steps:
    - {fill: {field: Recipient, text: Brandt & Daughters}, then: {recipient: Brandt & Daughters}}
    - {fill: {field: Street, text: 14 Rue de l'Église}, then: {street: 14 Rue de l'Église}}
    - {fill: {field: Town, text: Newcastle upon Tyne}, then: {town: Newcastle upon Tyne}}
    - {fill: {field: Postcode, text: NE1 4ST}, then: {postcode: NE1 4ST}}
    - {fill: {field: Weight, text: "12.75"}, then: {weight: "12.75"}}
    - {fill: {field: Declared value, text: "480"}, then: {worth: "480"}}
    - {choose: {field: Country, option: Belgium}, then: {country: Belgium}, may: [country-search]}
    - {choose: {field: Country, option: Portugal}, then: {country: Portugal}, may: [country-search]}
    - {choose: {field: Carrier, option: Citylink}, then: {carrier: Citylink}, may: [carrier-search]}
    - {choose: {field: Packaging, option: Large box}, then: {packaging: Large box}}
    - {choose: {field: Charged to, option: Receiver}, then: {payer: Receiver}}
    - {tick: {field: Signature required}, then: {signature: true}}
    - {tick: {field: Send tracking updates, checked: false}, then: {updates: false}}
    - {tick: {field: Saturday delivery}, then: {saturday: true}}
    - {click: {text: Book collection}, expect: {text: Collection booked}, then: {book: 1}}
    - {click: {text: Print label}, expect: screen-changed, then: {label: 1}}
    - {click: {text: Refresh rates}, then: {rates: 1}}
    - {click: {text: Void shipment}, expect: {text: This cannot be undone}, then: {void: 1}}
    - {click: {right_of: Postcode}, then: {focus: postcode}}
    - {read: {right_of: Consignment, pattern: 'CN-\d{4}-\d{4}'}, value: CN-5528-9304}
    - {read: {right_of: Estimate}, value: £23.80}
    - {read: {field: Carrier}, value: Own van}
    - {read: {field: Town}, value: Leeds}
    - steps:
        - {click: {text: Void shipment}, expect: {text: "Are you sure?"}}
        - {click: {text: Confirm}, expect: {text: Shipment voided}}
      then: {void: 1, confirm: 1}
    - steps:
        - {click: {text: United Kingdom}, expect: {text: Austria}}
        - type: Norw
        - {key: Enter, expect: {text_gone: United Kingdom}}
      then: {country: Norway}
    - steps:
        - fill: {field: Recipient, text: Goods inward}
        - choose: {field: Packaging, option: Pallet}
        - {click: {text: Print label}, expect: {text: Label printed}}
      then: {recipient: Goods inward, packaging: Pallet, label: 1}
  sabotaged:
    - {fault: dead button, given: "dead('book')", click: {text: Book collection}, expect: {text: Collection booked}, then: {book: 1}}
    - {fault: dead button, given: "dead('label')", click: {text: Print label}, expect: screen-changed, then: {label: 1}}
    - {fault: dead button, given: "stuck('saturday')", tick: {field: Saturday delivery}, then: {saturday: true}}
    - {fault: dead button, given: "stuck('payer-Receiver')", choose: {field: Charged to, option: Receiver}, then: {payer: Receiver}}
    - {fault: wrong value, given: "alters('weight', '.', ',')", fill: {field: Weight, text: "2.5"}, then: {weight: "2.5"}}
    - {fault: wrong value, given: "alters('postcode', ' ', '')", fill: {field: Postcode, text: LS2 7HY}, then: {postcode: LS2 7HY}}
    - {fault: wrong value, given: "$('#country').on('select2:select', () => $('#country').val('Iceland').trigger('change'))", choose: {field: Country, option: Ireland}, then: {country: Ireland}, may: [country-search]}
    - {fault: error message, given: "fails('book', 'Collection not booked: no van is free')", click: {text: Book collection}, expect: {text: booked}, then: {book: 1}}
    - {fault: error message, given: "fails('label', 'The printer is offline')", click: {text: Print label}, expect: {text: Label printed}, then: {label: 1}}
    - {fault: error message, given: "fails('rates', 'Rates are not up to date')", click: {text: Refresh rates}, expect: {text: up to date}, then: {rates: 1}}
    - {fault: similar row, given: "$('#carrier option')[1].remove()", choose: {field: Carrier, option: Citylink}, then: {carrier: Citylink}, may: [carrier-search]}
    - {fault: late dialog, given: "interrupted('street', 6)", fill: {field: Street, text: 220 Harbour Road}, then: {street: 220 Harbour Road}}
    - {fault: late dialog, given: "asks('book', 'The address could not be checked.')", click: {text: Book collection}, expect: {text: Collection booked}, then: {book: 1}}
    - {fault: late dialog, given: "asks('signature', 'A surcharge applies.')", tick: {field: Signature required}, then: {signature: true}}
