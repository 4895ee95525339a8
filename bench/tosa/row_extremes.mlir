// Minimum, maximum and where they are, for each row.
!MxN = tensor<?x?xf32>  // M, N
!Mx1 = tensor<?x1xf32>  // M, 1
!M = tensor<?xf32>  // M
!M_i64 = tensor<?xi64>  // M

func.func @main(%x: !MxN) -> (!M, !M, !M_i64, !M_i64) {
  %least = tosa.reduce_min %x axis(1) : (!MxN) -> !Mx1
  %most = tosa.reduce_max %x axis(1) : (!MxN) -> !Mx1
  %lo_shape = tosa.const_shape values(dense<[-1]> : tensor<1xindex>) : () -> !tosa.shape<1>
  %lo = tosa.reshape %least, %lo_shape : (!Mx1, !tosa.shape<1>) -> !M
  %hi = tosa.reshape %most, %lo_shape : (!Mx1, !tosa.shape<1>) -> !M
  %ilo = tosa.argmin %x axis(1) : (!MxN) -> !M_i64
  %ihi = tosa.argmax %x axis(1) : (!MxN) -> !M_i64
  return %lo, %hi, %ilo, %ihi : !M, !M, !M_i64, !M_i64
}
