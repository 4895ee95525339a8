// The assignment step of k-means.
!NxD = tensor<?x?xf32>  // N, D
!KxD = tensor<?x?xf32>  // K, D
!_1xNxD = tensor<1x?x?xf32>  // 1, N, D
!_1xKxD = tensor<1x?x?xf32>  // 1, K, D
!_1xDxK = tensor<1x?x?xf32>  // 1, D, K
!_1xNxK = tensor<1x?x?xf32>  // 1, N, K
!_1x1xK = tensor<1x1x?xf32>  // 1, 1, K
!_1xN_i64 = tensor<1x?xi64>  // 1, N
!N_i64 = tensor<?xi64>  // N

func.func @main(%x: !NxD, %c: !KxD) -> !N_i64 {
  %N = tosa.dim %x axis(0) : (!NxD) -> !tosa.shape<1>
  %K = tosa.dim %c axis(0) : (!KxD) -> !tosa.shape<1>
  %D = tosa.dim %x axis(1) : (!NxD) -> !tosa.shape<1>
  %unit = tosa.const_shape values(dense<[1]> : tensor<1xindex>) : () -> !tosa.shape<1>
  %x_shape = tosa.concat_shape %unit, %N, %D : (!tosa.shape<1>, !tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<3>
  %c_shape = tosa.concat_shape %unit, %K, %D : (!tosa.shape<1>, !tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<3>
  %x3 = tosa.reshape %x, %x_shape : (!NxD, !tosa.shape<3>) -> !_1xNxD
  %c3 = tosa.reshape %c, %c_shape : (!KxD, !tosa.shape<3>) -> !_1xKxD
  %ct = tosa.transpose %c3 perms([0, 2, 1]) : (!_1xKxD) -> !_1xDxK
  %zero = tosa.const values(dense<0.0> : tensor<1xf32>) : () -> tensor<1xf32>
  %two = tosa.const values(dense<2.0> : tensor<1x1x1xf32>) : () -> tensor<1x1x1xf32>
  %xc = tosa.matmul %x3, %ct, %zero, %zero : (!_1xNxD, !_1xDxK, tensor<1xf32>, tensor<1xf32>) -> !_1xNxK
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %cc = tosa.mul %ct, %ct, %no_shift : (!_1xDxK, !_1xDxK, tensor<1xi8>) -> !_1xDxK
  %cn = tosa.reduce_sum %cc axis(1) : (!_1xDxK) -> !_1x1xK
  %t = tosa.mul %xc, %two, %no_shift : (!_1xNxK, tensor<1x1x1xf32>, tensor<1xi8>) -> !_1xNxK
  %d = tosa.sub %cn, %t : (!_1x1xK, !_1xNxK) -> !_1xNxK
  %best = tosa.argmin %d axis(2) : (!_1xNxK) -> !_1xN_i64
  %y = tosa.reshape %best, %N : (!_1xN_i64, !tosa.shape<1>) -> !N_i64
  return %y : !N_i64
}
