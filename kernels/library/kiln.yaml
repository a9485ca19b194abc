name: builtin
kernels:
  saxpy:
    description: y = a * x + y, for float
    launch:
      block: 256
  softmax:
    description: Softmax of each row of a float matrix
    variants:
      - name: cluster
        requires:
          - clusters
        entry: softmax_cluster
        launch: # Holds 131,072 columns in registers, with two blocks on each multiprocessor.
          block: 512
          cluster: 8
      - name: block
        entry: softmax_block
        launch:
          block: 1024
