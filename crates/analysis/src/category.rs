//! What a kernel is for, as far as its name tells.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    Gemm,
    Attention,
    Convolution,
    Communication,
    Elementwise,
    Reduction,
    Copy,
    Other,
}

/// In lower case. The first category with a match wins, so an all-reduce is no reduction and a
/// convolution by implicit GEMM is no GEMM.
const MARKS: [(Category, &str); 7] = [
    (
        Category::Communication,
        "nccl rccl msccl cross_device_reduce allreduce all_reduce allgather all_gather \
         reduce_scatter reducescatter alltoall all_to_all rocshmem",
    ),
    (
        Category::Attention,
        "attention attn attend fmha flash_fwd flash_bwd mla_ paged_attn",
    ),
    (
        Category::Convolution,
        "convolution conv1d conv2d conv3d conv_ convfwd convbwd miopenconv sp3asmconv igemm_ \
         winograd im2col col2im im2d2col",
    ),
    (
        Category::Gemm,
        "gemm gemv cijk_ matmul mul_mat wvsplitk triton_tem_fused_mm",
    ),
    (
        Category::Copy,
        "__amd_rocclr_copy __amd_rocclr_fill direct_copy catarraybatchedcopy memcpy memset \
         transpose cpy_",
    ),
    (
        Category::Reduction,
        "reduc softmax soft_max layernorm layer_norm rmsnorm rms_norm batchnorm batch_norm \
         groupnorm group_norm lpnorm argmax triton_red_ triton_per_",
    ),
    (
        Category::Elementwise,
        "elementwise pointwise multi_tensor_apply triton_poi_ bin_bcast unary_ silu gelu relu \
         act_and_mul rope rotary quantize axpy",
    ),
];

impl Category {
    pub fn of(kernel: &str) -> Self {
        // The types of parameters say nothing of what is done with them.
        let name = crate::short_names::without_parameters(kernel).to_lowercase();
        let has_match = |marks: &str| marks.split(' ').any(|mark| name.contains(mark));
        let found = MARKS.into_iter().find(|(_, marks)| has_match(marks));
        found.map_or(Self::Other, |(category, _)| category)
    }

    /// A regular expression that is found in the names of its kernels.
    pub fn regex(self) -> String {
        let marks = MARKS.into_iter().filter(|(category, _)| *category == self);
        let marks: Vec<_> = marks.flat_map(|(_, marks)| marks.split(' ')).collect();
        format!("(?i){}", marks.join("|"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gemm => "gemm",
            Self::Attention => "attention",
            Self::Convolution => "convolution",
            Self::Communication => "communication",
            Self::Elementwise => "elementwise",
            Self::Reduction => "reduction",
            Self::Copy => "copy",
            Self::Other => "other",
        }
    }
}

/// Whether HIP launches it itself, to copy or fill memory.
pub(crate) fn is_from_the_runtime(kernel: &str) -> bool {
    kernel.starts_with("__amd_rocclr_")
}

/// Whether its code, registers and launch shape are not the user's to choose.
pub(crate) fn is_from_a_library(kernel: &str) -> bool {
    const STARTS: &str = "Cijk_ Custom_Cijk_ __amd_rocclr_ at:: aiter:: ck:: ck_tile:: \
        rocprim:: hipcub:: thrust:: rocblas_ rocsolver rocsparse rocrand MIOpen miopen igemm_";
    let name = kernel.strip_prefix("void ").unwrap_or(kernel);
    STARTS.split(' ').any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_more_specific_purpose_wins() {
        let cases = [
            (
                "ncclDevKernel_AllReduce_Sum_f32(ncclDevComm*)",
                "communication",
            ),
            ("Cijk_Ailk_Bljk_BBS_MT64x32x256", "gemm"),
            ("void mul_mat_vec_q<(ggml_type)12, 1>(void const*)", "gemm"),
            ("igemm_fwd_gtcx3_nhwc_bf16", "convolution"),
            ("void flash_attn_ext_f16<128>(char const*)", "attention"),
            ("void at::native::reduce_kernel<512, 1>(int)", "reduction"),
            (
                "void at::native::vectorized_elementwise_kernel<4, MulFunctor>(int)",
                "elementwise",
            ),
            ("__amd_rocclr_copyBuffer", "copy"),
            ("convert(gemm_arguments)", "other"),
        ];
        for (kernel, category) in cases {
            assert_eq!(Category::of(kernel).name(), category, "{kernel}");
        }
    }
}
