name: photos
kernels:
  pixel_sums:
    description: The sum of each image's pixels
    launch:
      block: 256
    variants:
      - name: cluster
        requires: [clusters]
        launch:
          cluster: 4
      - name: block
