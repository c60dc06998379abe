notepad-font:
  steps:
    - {choose: {field: Font Style, option: Italic}, then: {Font Style: Italic}, may: [Font Style 2]}
    - {click: {text: Bold Italic}, then: {Font Style: Bold Italic}, may: [Font Style 2]}
    - {fill: {field: Size, text: "14"}, then: {Size: "14"}, may: [Size 2]}
    - {read: {field: Script}, value: Western}
    - {click: {text: Cancel}, expect: {text_gone: Font Style}, then: {window Font: false}}
  sabotaged:
    - {fault: similar row, choose: {field: Font Style, option: Semibold}, then: {Font Style: Semibold}}

wordpad:
  steps:
    - {steps: [click: {text: View}, {click: {text: Options}, expect: {text: Line wrapping}}], then: {window Options: true}}
    - {steps: [click: {text: Insert}, click: {text: Date and time}], then: {window Date and time: true}}

wordpad-paragraph:
  steps:
    - {fill: {field: Right, text: 2 cm}, then: {Right: 2 cm}}
    - {fill: {field: First line, text: 1.5 cm}, then: {First line: 1.5 cm}}
    - {choose: {field: Alignment, option: Center}, then: {Alignment: Center}}
    - {click: {text: OK}, expect: {text_gone: Indentation}, then: {window Paragraph format: false}}

wordpad-options:
  steps:
    - {tick: {field: Ruler, checked: false}, then: {Ruler: false}}
    - {tick: {field: Status Bar}, then: {Status Bar: true}}
    - {tick: {field: Toolbar, checked: false}, then: {Toolbar: false}}
    - {choose: {field: Line wrapping, option: Wrap text by the margin}, then: {Wrap text by the margin: true, Wrap text by the window border: false}}
    - {click: {text: No line wrapping}, then: {No line wrapping: true, Wrap text by the window border: false}}
  sabotaged:
    - {fault: similar row, tick: {field: Menu Bar, checked: false}, then: {Menu Bar: false}}
