name: builtin
kernels:
  saxpy:
    description: y = a * x + y, for float
    launch:
      block: 256

  reduce:
    description: The sum, minimum or maximum of an array
    entry: reduce<${TYPE}, ${OP}<${TYPE}>>
    parameters:
      TYPE: {default: float, values: [float, double, int32, int64]}
      OP: {default: sum, values: [sum, minimum, maximum]}
    launch:
      block: 512

  scan:
    description: The inclusive or exclusive sum of an array, in one pass
    entry: scan<${TYPE}>
    parameters:
      TYPE: {default: float, values: [float, double, int32, int64]}
    launch:
      block: 256

  select:
    description: The elements that have a flag or pass a comparison, in their order
    entry: select<${TYPE}, ${TEST}<${TYPE}>>
    parameters:
      TYPE: {default: float, values: [float, double, int32, int64]}
      TEST: {default: flags, values: [flags, comparison]}
    launch:
      block: 256

  histogram:
    description: How often each integer occurs, for any number of bins
    entry: histogram<${TYPE}>
    parameters:
      TYPE: {default: int32, values: [uint8, int32, int64]}
    launch:
      block: 1024

  softmax:
    description: Softmax of each row of a matrix
    entry: softmax<${TYPE}>
    parameters: &row_types
      TYPE: {default: float, values: [float, double, half, bfloat16]}
    variants: &row_variants
      - name: cluster
        requires: [clusters]
        launch: # Holds 131,072 floats in registers, with two blocks on each multiprocessor.
          block: 512
          cluster: 8
      - name: block
        launch:
          block: 1024

  rms_norm:
    description: Each row of a matrix divided by its root mean square, and weighted
    entry: rms_norm<${TYPE}>
    parameters: *row_types
    variants: *row_variants

  normalize:
    description: A vector divided by its Euclidean norm
    entry: normalize<${TYPE}>
    parameters:
      TYPE: {default: float, values: [float, double]}
    launch:
      block: 512
    variants:
      - name: one-launch
        requires: [grid_sync]
      - name: two-launches

  workspace:
    description: The memory that reduce, scan, select and normalize work in, and a kernel that clears counts
    launch:
      block: 256
