// Masked mean over tokens, then unit length. TOSA casts booleans only to integers.
!BxSxD = tensor<?x?x?xf32>  // B, S, D
!BxSx1_i1 = tensor<?x?x1xi1>  // B, S, 1
!BxSx1_i8 = tensor<?x?x1xi8>  // B, S, 1
!BxSx1 = tensor<?x?x1xf32>  // B, S, 1
!Bx1xD = tensor<?x1x?xf32>  // B, 1, D
!Bx1x1 = tensor<?x1x1xf32>  // B, 1, 1
!BxD = tensor<?x?xf32>  // B, D

func.func @main(%x: !BxSxD, %keep: !BxSx1_i1) -> !BxD {
  %bit = tosa.cast %keep : (!BxSx1_i1) -> !BxSx1_i8
  %k = tosa.cast %bit : (!BxSx1_i8) -> !BxSx1
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %m = tosa.mul %x, %k, %no_shift : (!BxSxD, !BxSx1, tensor<1xi8>) -> !BxSxD
  %s = tosa.reduce_sum %m axis(1) : (!BxSxD) -> !Bx1xD
  %c = tosa.reduce_sum %k axis(1) : (!BxSx1) -> !Bx1x1
  %share = tosa.reciprocal %c : (!Bx1x1) -> !Bx1x1
  %p = tosa.mul %s, %share, %no_shift : (!Bx1xD, !Bx1x1, tensor<1xi8>) -> !Bx1xD
  %pp = tosa.mul %p, %p, %no_shift : (!Bx1xD, !Bx1xD, tensor<1xi8>) -> !Bx1xD
  %ss = tosa.reduce_sum %pp axis(2) : (!Bx1xD) -> !Bx1x1
  %inverse = tosa.rsqrt %ss : (!Bx1x1) -> !Bx1x1
  %n = tosa.mul %p, %inverse, %no_shift : (!Bx1xD, !Bx1x1, tensor<1xi8>) -> !Bx1xD
  %B = tosa.dim %x axis(0) : (!BxSxD) -> !tosa.shape<1>
  %D = tosa.dim %x axis(2) : (!BxSxD) -> !tosa.shape<1>
  %y_shape = tosa.concat_shape %B, %D : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
  %y = tosa.reshape %n, %y_shape : (!Bx1xD, !tosa.shape<2>) -> !BxD
  return %y : !BxD
}
