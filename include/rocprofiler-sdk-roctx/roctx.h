/* SPDX-License-Identifier: MIT OR Apache-2.0
 * Programs written for AMD's rocprofiler-sdk include ROCTx by this name. */
#include "../roctx.h"
