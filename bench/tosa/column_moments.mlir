// Mean and variance of each column.
!MxN = tensor<?x?xf32>  // M, N
!Mx1 = tensor<?x1xf32>  // M, 1
!_1xN = tensor<1x?xf32>  // 1, N

func.func @main(%x: !MxN) -> (!_1xN, !_1xN) {
  // TOSA cannot turn a size into a value, so M is a sum of ones.
  %M = tosa.dim %x axis(0) : (!MxN) -> !tosa.shape<1>
  %unit = tosa.const_shape values(dense<[1]> : tensor<1xindex>) : () -> !tosa.shape<1>
  %repeats = tosa.concat_shape %M, %unit : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
  %one = tosa.const values(dense<1.0> : tensor<1x1xf32>) : () -> tensor<1x1xf32>
  %ones = tosa.tile %one, %repeats : (tensor<1x1xf32>, !tosa.shape<2>) -> !Mx1
  %count = tosa.reduce_sum %ones axis(0) : (!Mx1) -> tensor<1x1xf32>
  %share = tosa.reciprocal %count : (tensor<1x1xf32>) -> tensor<1x1xf32>
  %sum = tosa.reduce_sum %x axis(0) : (!MxN) -> !_1xN
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %mean = tosa.mul %sum, %share, %no_shift : (!_1xN, tensor<1x1xf32>, tensor<1xi8>) -> !_1xN
  %d = tosa.sub %x, %mean : (!MxN, !_1xN) -> !MxN
  %s = tosa.mul %d, %d, %no_shift : (!MxN, !MxN, tensor<1xi8>) -> !MxN
  %squares = tosa.reduce_sum %s axis(0) : (!MxN) -> !_1xN
  %var = tosa.mul %squares, %share, %no_shift : (!_1xN, tensor<1x1xf32>, tensor<1xi8>) -> !_1xN
  return %mean, %var : !_1xN, !_1xN
}
