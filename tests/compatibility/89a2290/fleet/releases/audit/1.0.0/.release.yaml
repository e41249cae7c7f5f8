# Written by stackgen. Change the inputs, not this file.
apiVersion: stackgen/v1
checksum: sha256:8355ce07ab19139888dfc08c4c43ac4a316c15f67267aa292d6083580b3d69c1
stack: audit
version: "1.0.0"
