// Attention spelled out as two products and a softmax. A product has one batch axis in TOSA.
!BxHxSxD = tensor<?x?x?x?xf32>  // B, H, S, D
!BHxSxD = tensor<?x?x?xf32>  // B * H, S, D
!BHxDxS = tensor<?x?x?xf32>  // B * H, D, S
!BHxSxS = tensor<?x?x?xf32>  // B * H, S, S
!BHxSx1 = tensor<?x?x1xf32>  // B * H, S, 1

func.func @main(%q: !BxHxSxD, %k: !BxHxSxD, %v: !BxHxSxD) -> !BxHxSxD {
  %B = tosa.dim %q axis(0) : (!BxHxSxD) -> !tosa.shape<1>
  %H = tosa.dim %q axis(1) : (!BxHxSxD) -> !tosa.shape<1>
  %S = tosa.dim %q axis(2) : (!BxHxSxD) -> !tosa.shape<1>
  %D = tosa.dim %q axis(3) : (!BxHxSxD) -> !tosa.shape<1>
  %BH = tosa.mul_shape %B, %H : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  %merged = tosa.concat_shape %BH, %S, %D : (!tosa.shape<1>, !tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<3>
  %apart = tosa.concat_shape %B, %H, %S, %D : (!tosa.shape<1>, !tosa.shape<1>, !tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<4>
  %q3 = tosa.reshape %q, %merged : (!BxHxSxD, !tosa.shape<3>) -> !BHxSxD
  %k3 = tosa.reshape %k, %merged : (!BxHxSxD, !tosa.shape<3>) -> !BHxSxD
  %v3 = tosa.reshape %v, %merged : (!BxHxSxD, !tosa.shape<3>) -> !BHxSxD
  %zero = tosa.const values(dense<0.0> : tensor<1xf32>) : () -> tensor<1xf32>
  %scale = tosa.const values(dense<0.125> : tensor<1x1x1xf32>) : () -> tensor<1x1x1xf32>
  %kt = tosa.transpose %k3 perms([0, 2, 1]) : (!BHxSxD) -> !BHxDxS
  %s = tosa.matmul %q3, %kt, %zero, %zero : (!BHxSxD, !BHxDxS, tensor<1xf32>, tensor<1xf32>) -> !BHxSxS
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %t = tosa.mul %s, %scale, %no_shift : (!BHxSxS, tensor<1x1x1xf32>, tensor<1xi8>) -> !BHxSxS
  %top = tosa.reduce_max %t axis(2) : (!BHxSxS) -> !BHxSx1
  %below = tosa.sub %t, %top : (!BHxSxS, !BHxSx1) -> !BHxSxS
  %e = tosa.exp %below : (!BHxSxS) -> !BHxSxS
  %total = tosa.reduce_sum %e axis(2) : (!BHxSxS) -> !BHxSx1
  %inverse = tosa.reciprocal %total : (!BHxSx1) -> !BHxSx1
  %p = tosa.mul %e, %inverse, %no_shift : (!BHxSxS, !BHxSx1, tensor<1xi8>) -> !BHxSxS
  %y3 = tosa.matmul %p, %v3, %zero, %zero : (!BHxSxS, !BHxSxD, tensor<1xf32>, tensor<1xf32>) -> !BHxSxD
  %y = tosa.reshape %y3, %apart : (!BHxSxD, !tosa.shape<4>) -> !BxHxSxD
  return %y : !BxHxSxD
}
