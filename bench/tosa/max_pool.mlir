// ReLU and the 3x3 pooling of a residual network's stem. TOSA pools with the channels last, and
// its windows must end where the padding does, so H and W are even.
!BxCxHxW = tensor<?x?x?x?xf32>  // B, C, H, W
!BxHxWxC = tensor<?x?x?x?xf32>  // B, H, W, C
!BxH2xW2xC = tensor<?x?x?x?xf32>  // B, H // 2, W // 2, C
!BxCxH2xW2 = tensor<?x?x?x?xf32>  // B, C, H // 2, W // 2

func.func @main(%x: !BxCxHxW) -> !BxCxH2xW2 {
  %r = tosa.clamp %x min_val(0.0 : f32) max_val(0x7F800000 : f32) : (!BxCxHxW) -> !BxCxHxW
  %t = tosa.transpose %r perms([0, 2, 3, 1]) : (!BxCxHxW) -> !BxHxWxC
  %p = tosa.max_pool2d %t kernel([3, 3]) stride([2, 2]) pad([1, 0, 1, 0]) : (!BxHxWxC) -> !BxH2xW2xC
  %y = tosa.transpose %p perms([0, 3, 1, 2]) : (!BxH2xW2xC) -> !BxCxH2xW2
  return %y : !BxCxH2xW2
}
