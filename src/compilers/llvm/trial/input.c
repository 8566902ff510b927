// Inlined and deleted; unrolled; given its argument by value; a call-graph cycle.
void use(int);
static int square(int x) { return x * x; }
__attribute__((noinline)) static int loaded(const int *p) { return *p * 3; }
int pong(int);
int ping(int n) { return n > 0 ? pong(n - 1) * 2 : 0; }
int pong(int n) { return n > 1 ? ping(n - 2) + 5 : 1; }
int trial(int x, int n) {
  for (int i = 0; i < n; i++)
    use(square(i));
  for (int i = 0; i < 3; i++)
    use(i);
  return loaded(&x);
}
