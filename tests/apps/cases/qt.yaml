connections:
  steps:
    - {fill: {field: Name, text: Reporting replica}, then: {Name: Reporting replica}}
    - {fill: {field: Host name, text: db01.example.net}, then: {Host name: db01.example.net}}
    - {fill: {field: Port, text: "6432"}, then: {Port: "6432"}}
    - {fill: {field: User name, text: report_ro}, then: {User name: report_ro}}
    - {fill: {field: Database, text: sales2027}, then: {Database: sales2027}}
    - {choose: {field: Driver, option: MySQL}, then: {Driver: MySQL}}
    - {choose: {field: Encoding, option: Latin-1}, then: {Encoding: Latin-1}}
    - {choose: {field: Route, option: Tunnel}, then: {Tunnel: true, Direct: false}}
    - {tick: {field: Use TLS}, then: {Use TLS: true}}
    - {tick: {field: Remember password, checked: false}, then: {Remember password: false}}
    - {click: {text: Apply}, expect: {text: Settings applied}, then: {Apply: 1}}
    - {click: {text: Ping, row: db-1}, expect: {text: Reply from db-1}, then: {db-1: 1}}
    - {click: {text: Ping, row: db-12}, then: {db-12: 1}}
    - {click: {text: Ping, row: db-44, seek: true}, then: {db-44: 1}}
    - {read: {right_of: Session, pattern: 'DB-\d{5}-[A-Z]{2}'}, value: DB-70419-QX}
    - {click: {text: Test}, expect: {text: Not connected}, then: {Test: 1}}
    - {read: {field: Driver}, value: SQLite}
    - {steps: [click: {field: Host name}, type: localhost, key: Tab], then: {Host name: localhost}}
    - {read: {field: Port, pattern: '\d+'}, value: "5432"}
  sabotaged:
    - {fault: wrong value, fill: {field: Schema, text: publics}, then: {Schema: publics}}
    - {fault: wrong value, fill: {field: Port, text: "70000"}, then: {Port: "70000"}}
    - {fault: dead button, tick: {field: Read only}, then: {Read only: true}}
    - {fault: error message, click: {text: Test}, expect: {text: connected}, then: {connected: true}, may: [Test]}

featherpad:
  steps:
    - {type: server=10.1.1.4, expect: {text: server=10.1.1.4}, then: {text: server=10.1.1.4}, may: [page tab list]}
    - steps:
        - click: {text: Options}
        - {click: {text: Preferences}, expect: {text: Window Settings}}
      then: {window Preferences: true}
    - {read: {right_of: Encoding}, value: UTF-8}

featherpad-preferences:
  steps:
    - {tick: {field: Remember window position on closing}, then: {Remember window position on closing: true}}
    - {tick: {field: Remember window size on closing, checked: false}, then: {Remember window size on closing: false}}
    - {tick: {field: Do not show toolbar}, then: {Do not show toolbar: true}}
    - {tick: {field: Use a shared search history}, then: {Use a shared search history: true}}
    - {tick: {field: Native file dialog, checked: false, seek: true}, then: {Native file dialog: false}}
    - {click: {text: Text, exact: true}, expect: {text: Remember font}, then: {page tab list 2: Text}}
    - {click: {text: Files}, expect: {text: File Management}, then: {page tab list 2: Files}}
    - {click: {text: Close, exact: true}, expect: {text_gone: Window Settings}, then: {window Preferences: false}}
    - {given: Text, tick: {field: Auto-bracket}, then: {Auto-bracket: true}}
    - {given: Text, tick: {field: Wrap lines by default, checked: false}, then: {Wrap lines by default: false}}
    - {given: Text, tick: {field: Always show line numbers}, then: {Always show line numbers: true}}
    - {given: Text, tick: {field: Remember font}, then: {Remember font: true}}
    - {given: Files, tick: {field: Paste paths instead of files}, then: {Paste paths instead of files: true}}
    - {given: Files, click: {text: Show recently opened files}, then: {Show recently opened files: true, Show recently modified files: false}}
    - {given: Files, read: {field: Number of recent files}, value: 10 files}
    - given: Files
      steps: [tick: {field: Run executable scripts}, fill: {field: Start with this command, text: xterm -e}]
      then: {Run executable scripts: true, File Management 2: xterm -e}
  sabotaged:
    - {fault: dead button, given: Files, fill: {field: Start with this command, text: xterm}, then: {File Management 2: xterm}}
    - {fault: wrong value, given: Files, fill: {field: Number of recent files, text: "500"}, then: {File Management: 500 files}}
