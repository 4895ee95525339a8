// Residual add and layer normalisation.
!TxD = tensor<?x?xf32>  // T, D
!D = tensor<?xf32>  // D
!_1xD = tensor<1x?xf32>  // 1, D
!Tx1 = tensor<?x1xf32>  // T, 1

func.func @main(%x: !TxD, %r: !TxD, %g: !D, %b: !D) -> !TxD {
  // TOSA cannot turn a size into a value, so D is a sum of ones.
  %D = tosa.dim %x axis(1) : (!TxD) -> !tosa.shape<1>
  %unit = tosa.const_shape values(dense<[1]> : tensor<1xindex>) : () -> !tosa.shape<1>
  %repeats = tosa.concat_shape %unit, %D : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
  %one = tosa.const values(dense<1.0> : tensor<1x1xf32>) : () -> tensor<1x1xf32>
  %ones = tosa.tile %one, %repeats : (tensor<1x1xf32>, !tosa.shape<2>) -> !_1xD
  %count = tosa.reduce_sum %ones axis(1) : (!_1xD) -> tensor<1x1xf32>
  %share = tosa.reciprocal %count : (tensor<1x1xf32>) -> tensor<1x1xf32>
  %h = tosa.add %x, %r : (!TxD, !TxD) -> !TxD
  %sum = tosa.reduce_sum %h axis(1) : (!TxD) -> !Tx1
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %mean = tosa.mul %sum, %share, %no_shift : (!Tx1, tensor<1x1xf32>, tensor<1xi8>) -> !Tx1
  %d = tosa.sub %h, %mean : (!TxD, !Tx1) -> !TxD
  %s = tosa.mul %d, %d, %no_shift : (!TxD, !TxD, tensor<1xi8>) -> !TxD
  %squares = tosa.reduce_sum %s axis(1) : (!TxD) -> !Tx1
  %var = tosa.mul %squares, %share, %no_shift : (!Tx1, tensor<1x1xf32>, tensor<1xi8>) -> !Tx1
  %eps = tosa.const values(dense<1.0e-5> : tensor<1x1xf32>) : () -> tensor<1x1xf32>
  %e = tosa.add %var, %eps : (!Tx1, tensor<1x1xf32>) -> !Tx1
  %q = tosa.rsqrt %e : (!Tx1) -> !Tx1
  %n = tosa.mul %d, %q, %no_shift : (!TxD, !Tx1, tensor<1xi8>) -> !TxD
  %gain_shape = tosa.const_shape values(dense<[1, -1]> : tensor<2xindex>) : () -> !tosa.shape<2>
  %gain = tosa.reshape %g, %gain_shape : (!D, !tosa.shape<2>) -> !_1xD
  %bias_shape = tosa.const_shape values(dense<[1, -1]> : tensor<2xindex>) : () -> !tosa.shape<2>
  %bias = tosa.reshape %b, %bias_shape : (!D, !tosa.shape<2>) -> !_1xD
  %o = tosa.mul %n, %gain, %no_shift : (!TxD, !_1xD, tensor<1xi8>) -> !TxD
  %y = tosa.add %o, %bias : (!TxD, !_1xD) -> !TxD
  return %y : !TxD
}
