// Greedy decoding on half-precision logits.
!BxV_f16 = tensor<?x?xf16>  // B, V
!B_i64 = tensor<?xi64>  // B

func.func @main(%x: !BxV_f16) -> !B_i64 {
  %y = tosa.argmax %x axis(1) : (!BxV_f16) -> !B_i64
  return %y : !B_i64
}
