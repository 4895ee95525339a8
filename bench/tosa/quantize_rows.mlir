// Symmetric int8 quantisation with a scale for each row. A cast rounds to even in TOSA.
!TxD = tensor<?x?xf32>  // T, D
!Tx1 = tensor<?x1xf32>  // T, 1
!TxD_i8 = tensor<?x?xi8>  // T, D

func.func @main(%x: !TxD) -> (!TxD_i8, !Tx1) {
  %a = tosa.abs %x : (!TxD) -> !TxD
  %m = tosa.reduce_max %a axis(1) : (!TxD) -> !Tx1
  %step = tosa.const values(dense<0.007874016> : tensor<1x1xf32>) : () -> tensor<1x1xf32>
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %scale = tosa.mul %m, %step, %no_shift : (!Tx1, tensor<1x1xf32>, tensor<1xi8>) -> !Tx1
  %inverse = tosa.reciprocal %scale : (!Tx1) -> !Tx1
  %d = tosa.mul %x, %inverse, %no_shift : (!TxD, !Tx1, tensor<1xi8>) -> !TxD
  %q = tosa.cast %d : (!TxD) -> !TxD_i8
  return %q, %scale : !TxD_i8, !Tx1
}
