// RMS normalisation of a gated activation.
!TxD = tensor<?x?xf32>  // T, D
!D = tensor<?xf32>  // D
!_1xD = tensor<1x?xf32>  // 1, D
!Tx1 = tensor<?x1xf32>  // T, 1

func.func @main(%x: !TxD, %z: !TxD, %g: !D) -> !TxD {
  // TOSA cannot turn a size into a value, so D is a sum of ones.
  %D = tosa.dim %x axis(1) : (!TxD) -> !tosa.shape<1>
  %unit = tosa.const_shape values(dense<[1]> : tensor<1xindex>) : () -> !tosa.shape<1>
  %repeats = tosa.concat_shape %unit, %D : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
  %one = tosa.const values(dense<1.0> : tensor<1x1xf32>) : () -> tensor<1x1xf32>
  %ones = tosa.tile %one, %repeats : (tensor<1x1xf32>, !tosa.shape<2>) -> !_1xD
  %count = tosa.reduce_sum %ones axis(1) : (!_1xD) -> tensor<1x1xf32>
  %share = tosa.reciprocal %count : (tensor<1x1xf32>) -> tensor<1x1xf32>
  %p = tosa.sigmoid %z : (!TxD) -> !TxD
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %a = tosa.mul %z, %p, %no_shift : (!TxD, !TxD, tensor<1xi8>) -> !TxD
  %h = tosa.mul %x, %a, %no_shift : (!TxD, !TxD, tensor<1xi8>) -> !TxD
  %s = tosa.mul %h, %h, %no_shift : (!TxD, !TxD, tensor<1xi8>) -> !TxD
  %squares = tosa.reduce_sum %s axis(1) : (!TxD) -> !Tx1
  %v = tosa.mul %squares, %share, %no_shift : (!Tx1, tensor<1x1xf32>, tensor<1xi8>) -> !Tx1
  %eps = tosa.const values(dense<1.0e-6> : tensor<1x1xf32>) : () -> tensor<1x1xf32>
  %e = tosa.add %v, %eps : (!Tx1, tensor<1x1xf32>) -> !Tx1
  %q = tosa.rsqrt %e : (!Tx1) -> !Tx1
  %n = tosa.mul %h, %q, %no_shift : (!TxD, !Tx1, tensor<1xi8>) -> !TxD
  %gain_shape = tosa.const_shape values(dense<[1, -1]> : tensor<2xindex>) : () -> !tosa.shape<2>
  %gain = tosa.reshape %g, %gain_shape : (!D, !tosa.shape<2>) -> !_1xD
  %y = tosa.mul %n, %gain, %no_shift : (!TxD, !_1xD, tensor<1xi8>) -> !TxD
  return %y : !TxD
}
