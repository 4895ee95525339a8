// Classification over a few classes.
!BxC = tensor<?x?xf32>  // B, C
!B_i64 = tensor<?xi64>  // B

func.func @main(%x: !BxC) -> !B_i64 {
  %y = tosa.argmax %x axis(1) : (!BxC) -> !B_i64
  return %y : !B_i64
}
