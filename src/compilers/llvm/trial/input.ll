declare void @use(i32)

define internal i32 @square(i32 %x) {
  %y = mul i32 %x, %x
  ret i32 %y
}

define internal i32 @loaded(ptr %p) noinline {
  %x = load i32, ptr %p
  %y = mul i32 %x, 3
  ret i32 %y
}

define i32 @trial(i32 %x) {
entry:
  %p = alloca i32
  store i32 %x, ptr %p
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %squared = call i32 @square(i32 %i)
  call void @use(i32 %squared)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %loop, label %end
end:
  %result = call i32 @loaded(ptr %p)
  ret i32 %result
}
