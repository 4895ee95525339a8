// Scaled, masked attention scores.
!BxHxSxS = tensor<?x?x?x?xf32>  // B, H, S, S
!Bx1x1xS_i1 = tensor<?x1x1x?xi1>  // B, 1, 1, S
!BxHxSx1 = tensor<?x?x?x1xf32>  // B, H, S, 1

func.func @main(%x: !BxHxSxS, %keep: !Bx1x1xS_i1) -> !BxHxSxS {
  %scale = tosa.const values(dense<0.125> : tensor<1x1x1x1xf32>) : () -> tensor<1x1x1x1xf32>
  %low = tosa.const values(dense<-10000.0> : tensor<1x1x1x1xf32>) : () -> tensor<1x1x1x1xf32>
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %s = tosa.mul %x, %scale, %no_shift : (!BxHxSxS, tensor<1x1x1x1xf32>, tensor<1xi8>) -> !BxHxSxS
  %m = tosa.select %keep, %s, %low : (!Bx1x1xS_i1, !BxHxSxS, tensor<1x1x1x1xf32>) -> !BxHxSxS
  %top = tosa.reduce_max %m axis(3) : (!BxHxSxS) -> !BxHxSx1
  %below = tosa.sub %m, %top : (!BxHxSxS, !BxHxSx1) -> !BxHxSxS
  %e = tosa.exp %below : (!BxHxSxS) -> !BxHxSxS
  %total = tosa.reduce_sum %e axis(3) : (!BxHxSxS) -> !BxHxSx1
  %inverse = tosa.reciprocal %total : (!BxHxSx1) -> !BxHxSx1
  %y = tosa.mul %e, %inverse, %no_shift : (!BxHxSxS, !BxHxSx1, tensor<1xi8>) -> !BxHxSxS
  return %y : !BxHxSxS
}
