// Segmentation: the best class of each pixel.
!BxCxHxW = tensor<?x?x?x?xf32>  // B, C, H, W
!BxHxW_i64 = tensor<?x?x?xi64>  // B, H, W

func.func @main(%x: !BxCxHxW) -> !BxHxW_i64 {
  %y = tosa.argmax %x axis(1) : (!BxCxHxW) -> !BxHxW_i64
  return %y : !BxHxW_i64
}
