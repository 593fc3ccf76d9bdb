/* Goes by the file names of AMD's two ROCTx libraries. ROCTx itself is in libhsaprof.so, which this
 * depends on. A mere link to that would do, but for the symbol version that programs ask for. */

/* AMD's roctracer insists on this. While hsaprof traces markers, it gets none. */
void roctxRegisterTracerCallback(void *callback) { (void)callback; }
