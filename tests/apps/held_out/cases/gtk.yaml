thunar:
  steps:
    - {click: {text: Scans, action: double}, expect: {text_gone: Tenders}, then: {window Scans - Thunar: true, window Shared - Thunar: false}, may: [text, page tab list]}
    - {click: {text: Invoices 2027, action: double}, then: {window Invoices 2027 - Thunar: true, window Shared - Thunar: false}, may: [text, page tab list]}
    - {steps: [click: {text: Contracts}, {key: Enter, expect: {text_gone: Tenders}}], then: {window Contracts - Thunar: true, window Shared - Thunar: false}, may: [text, page tab list]}
    - {read: {pattern: '\d+ folders'}, value: 5 folders}
    - {steps: [click: {text: Edit}, {click: {text: Preferences}, expect: {text: View Settings}}], then: {window File Manager Preferences: true}}
    - {steps: [click: {text: File, exact: true}, {click: {text: Create Folder}, expect: {text: Cancel}}, type: Minutes, key: Enter], then: {has Minutes: true}}
    - {steps: [click: {text: rota.txt}, {key: F2, expect: {text: Cancel}}, type: rota-old, key: Enter], then: {has rota-old.txt: true, has rota.txt: false}}
    - {steps: [{click: {text: handover.txt, action: right}, expect: {text: Rename}}, click: {text: Properties}], then: {window handover.txt - Properties: true}}
  sabotaged:
    - {fault: similar row, click: {text: Invoices 2025, action: double}, expect: screen-changed, then: {window Invoices 2025 - Thunar: true}}
    - {fault: error message, steps: [click: {text: rota.txt}, {key: F2, expect: {text: Cancel}}, type: handover, {key: Enter, expect: {text_gone: rota.txt}}], then: {has rota.txt: false}, may: [window *]}

thunar-rename:
  steps:
    - {fill: {field: Text, text: 2027-}, then: {Text: 2027-}}
    - {fill: {field: At position, text: "4"}, then: {At position: "4"}}
    - {steps: [click: {text: Name only}, click: {text: Extension only}], then: {combo box 2: Extension only}}
    - {read: {below: Name, pattern: '\w+\.txt'}, value: rota.txt}
  sabotaged:
    - {fault: dead button, click: {text: Apply}, expect: screen-changed, then: {has rota.txt: false}}
    - {fault: wrong value, fill: {field: At position, text: end}, then: {At position: end}}

mousepad-options:
  steps:
    - {given: Window, tick: {field: Remember window position}, then: {Remember window position: true}}
    - {given: Window, tick: {field: Show full filename in title bar, checked: false}, then: {Show full filename in title bar: false}}
    - {given: Window, choose: {field: Open files in, option: new windows}, then: {combo box 6: new windows}}
    - {given: Window, steps: [tick: {field: Show toolbar}, choose: {field: Style, option: Text Only}], then: {Show toolbar: true, combo box 5: Text Only}}
    - {given: Window, click: {text: File, exact: true}, expect: {text: Session restore}, then: {page tab list: File}}
    - {given: File, fill: {field: Recent file menu length, text: "25"}, then: {spin button 3: "25"}}
    - {given: File, tick: {field: Ensure new line at file end}, then: {Ensure new line at file end: true}}
    - {given: File, choose: {field: Session restore, option: always}, then: {combo box 7: always}}
    - {given: File, read: {field: Default encoding}, value: UTF-8}
  sabotaged:
    - {fault: similar row, given: File, choose: {field: Session restore, option: all documents}, then: {combo box 7: all documents}}
