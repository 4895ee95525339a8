// Nearest neighbour in 3-D, written with broadcasting.
!Nx1x3 = tensor<?x1x3xf32>  // N, 1, 3
!_1xMx3 = tensor<1x?x3xf32>  // 1, M, 3
!NxMx3 = tensor<?x?x3xf32>  // N, M, 3
!NxMx1 = tensor<?x?x1xf32>  // N, M, 1
!Nx1_i64 = tensor<?x1xi64>  // N, 1
!N_i64 = tensor<?xi64>  // N

func.func @main(%p: !Nx1x3, %q: !_1xMx3) -> !N_i64 {
  %d = tosa.sub %p, %q : (!Nx1x3, !_1xMx3) -> !NxMx3
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %s = tosa.mul %d, %d, %no_shift : (!NxMx3, !NxMx3, tensor<1xi8>) -> !NxMx3
  %e = tosa.reduce_sum %s axis(2) : (!NxMx3) -> !NxMx1
  %best = tosa.argmin %e axis(1) : (!NxMx1) -> !Nx1_i64
  %y_shape = tosa.const_shape values(dense<[-1]> : tensor<1xindex>) : () -> !tosa.shape<1>
  %y = tosa.reshape %best, %y_shape : (!Nx1_i64, !tosa.shape<1>) -> !N_i64
  return %y : !N_i64
}
