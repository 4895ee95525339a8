// Greedy decoding: the best token of each row.
!BxV = tensor<?x?xf32>  // B, V
!B_i64 = tensor<?xi64>  // B

func.func @main(%x: !BxV) -> !B_i64 {
  %y = tosa.argmax %x axis(1) : (!BxV) -> !B_i64
  return %y : !B_i64
}
