// The entry of a whole matrix that is closest to a value.
!MxN = tensor<?x?xf32>  // M, N
!MN = tensor<?xf32>  // M * N

func.func @main(%x: !MxN, %t: tensor<1xf32>) -> tensor<i64> {
  %target_shape = tosa.const_shape values(dense<[1, 1]> : tensor<2xindex>) : () -> !tosa.shape<2>
  %target = tosa.reshape %t, %target_shape : (tensor<1xf32>, !tosa.shape<2>) -> tensor<1x1xf32>
  %d = tosa.sub %x, %target : (!MxN, tensor<1x1xf32>) -> !MxN
  %a = tosa.abs %d : (!MxN) -> !MxN
  %f_shape = tosa.const_shape values(dense<[-1]> : tensor<1xindex>) : () -> !tosa.shape<1>
  %f = tosa.reshape %a, %f_shape : (!MxN, !tosa.shape<1>) -> !MN
  %y = tosa.argmin %f axis(0) : (!MN) -> tensor<i64>
  return %y : tensor<i64>
}
