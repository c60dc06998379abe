featherpad-replace:
  steps:
    - {fill: {field: Find, text: 192.168.4.20}, then: {text 3: 192.168.4.20}}
    - {fill: {field: Replace with, text: gateway.lan}, then: {text 4: gateway.lan}}
    - {steps: [click: {text: To be replaced}, type: staging, key: Tab, type: production], then: {text 3: staging, text 4: production}}
    - {read: {right_of: Lines, pattern: '\d+'}, value: "1"}

featherpad-save:
  steps:
    - {fill: {field: File name, text: release notes.txt}, then: {File name: release notes.txt}}
    - {click: {text: Cancel}, expect: {text_gone: Files of type}, then: {window Save as...: false}}
    - {read: {field: File name}, value: Untitled}

featherpad-tables:
  steps:
    - {click: {text: Syntax Colors}, expect: {text: Whitespace color value}, then: {page tab list 2: Syntax Colors}}
    - {given: Syntax Colors, fill: {field: Whitespace color value, text: "150"}, then: {spin button 2: "150"}}
    - {given: Shortcuts, read: {right_of: Jump to}, value: Ctrl+J}
    - {given: Shortcuts, read: {right_of: Reload, seek: true}, value: Ctrl+Shift+R}
  sabotaged:
    - {fault: wrong value, given: Syntax Colors, fill: {field: Whitespace color value, text: "1500"}, then: {spin button 2: "1500"}}
