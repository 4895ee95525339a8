// A classifier's last step on one sample: the cost of a call.
!BxC = tensor<?x?xf32>  // B, C
!Bx1 = tensor<?x1xf32>  // B, 1
!B_i64 = tensor<?xi64>  // B

func.func @main(%x: !BxC) -> (!BxC, !B_i64) {
  %top = tosa.reduce_max %x axis(1) : (!BxC) -> !Bx1
  %below = tosa.sub %x, %top : (!BxC, !Bx1) -> !BxC
  %e = tosa.exp %below : (!BxC) -> !BxC
  %total = tosa.reduce_sum %e axis(1) : (!BxC) -> !Bx1
  %inverse = tosa.reciprocal %total : (!Bx1) -> !Bx1
  %no_shift = tosa.const values(dense<0> : tensor<1xi8>) : () -> tensor<1xi8>
  %p = tosa.mul %e, %inverse, %no_shift : (!BxC, !Bx1, tensor<1xi8>) -> !BxC
  %y = tosa.argmax %p axis(1) : (!BxC) -> !B_i64
  return %p, %y : !BxC, !B_i64
}
