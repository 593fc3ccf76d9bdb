/* SPDX-License-Identifier: MIT OR Apache-2.0
 * ROCm 5.2 programs include the rocprofiler v1 API by this name. */
#include "rocprofiler/rocprofiler.h"
