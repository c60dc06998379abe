sheet:
  steps:
    - {click: {text: Keyboard}, then: {cell: B5}}
    - {click: {text: Monitor, exact: true}, then: {cell: B3}}
    - {click: {right_of: Headset}, then: {cell: C8}}
    - {click: {text: P-1420, seek: true}, then: {cell: A62}}
    - {click: {text: Suppliers}, expect: {text_gone: Webcam}, then: {sheet: Suppliers}}
    - {read: {right_of: P-1035}, value: Dock}
    - {read: {row: Webcam, pattern: '\d+\.\d\d'}, value: "11.25"}
    - {read: {left_of: Mouse, pattern: 'P-\d{4}'}, value: P-1028}
    - {click: {below: Webcam}, then: {cell: B10}}
    - {read: {above: Keyboard}, value: Monitor arm}
    - {steps: [click: {right_of: Cable}, type: "640", {key: Enter, expect: screen-changed}], then: {C2: "640"}}
    - steps:
        - click: {text: Format}
        - {click: {text: Cells...}, expect: {text: Cell Protection}}
      then: {window Format Cells: true}
  sabotaged:
    - {fault: similar row, click: {text: P-100}, expect: screen-changed, then: {cell: none}}

format:
  steps:
    - {steps: [click: {text: Alignment, exact: true}, tick: {field: Wrap text automatically}, click: {text: OK}], then: {wrapped: true, window Format Cells: false}}
    - {steps: [click: {text: Alignment, exact: true}, choose: {field: Horizontal, option: Center}, click: {text: OK}], then: {horizontal: CENTER, window Format Cells: false}}
    - {steps: [click: {text: Numbers, exact: true}, fill: {field: Format Code, text: "0.000"}, click: {text: OK}], then: {format: "0.000", window Format Cells: false}}
    - {click: {text: Cancel}, expect: {text_gone: Format Cells}, then: {window Format Cells: false}}

insert-sheet:
  steps:
    - {steps: [fill: {field: Name, text: Returns}, click: {text: OK}], then: {sheets: [Returns, Sheet1, Suppliers], window Insert Sheet: false}, may: [sheet]}
    - {steps: [choose: {field: Position, option: After current sheet}, click: {text: OK}], then: {sheets: [Sheet1, Sheet3, Suppliers], window Insert Sheet: false}, may: [sheet]}

sort:
  steps:
    - {steps: [click: {text: Sort Criteria}, choose: {field: Sort Key 1, option: Item}, click: {text: OK}], then: {B3: Dock, window Sort: false}, may: ["[A-D][0-9]*"]}
    - {steps: [click: {text: Sort Criteria}, click: {text: Descending, index: 0}, click: {text: OK}], then: {A2: P-1546, window Sort: false}, may: ["[A-D][0-9]*"]}
    - {steps: [click: {text: Sort Criteria}, tick: {field: Range contains column labels, checked: false}, click: {text: Descending, index: 0}, click: {text: OK}], then: {A80: Code, window Sort: false}, may: ["[A-D][0-9]*"]}
    - {click: {text: Cancel}, expect: {text_gone: Sort Criteria}, then: {window Sort: false}}
    - {wait: {text: Options, right_of: Sort Criteria}}
