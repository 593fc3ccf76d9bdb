//! The axes along which a counter has several samples.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dimension {
    Xcc,
    Engine,
    Array,
    Wgp,
    Instance,
    /// No counter of a single dispatch varies along these two.
    Aid,
    Agent,
}

/// By [`Dimension`]. 0 along a dimension that a value does not have.
pub(crate) type Coordinates = [u16; 7];

impl Dimension {
    const NAMES: [(Self, &str); 7] = [
        (Self::Xcc, "DIMENSION_XCC"),
        (Self::Engine, "DIMENSION_SHADER_ENGINE"),
        (Self::Array, "DIMENSION_SHADER_ARRAY"),
        (Self::Wgp, "DIMENSION_WGP"),
        (Self::Instance, "DIMENSION_INSTANCE"),
        (Self::Aid, "DIMENSION_AID"),
        (Self::Agent, "DIMENSION_AGENT"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Some(Self::NAMES.iter().find(|pair| pair.1 == name)?.0)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// A set of dimensions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Dimensions(u8);

impl Dimensions {
    pub const ALL: Self = Self(0x7f);

    pub fn of(dimensions: &[Dimension]) -> Self {
        Self(
            dimensions
                .iter()
                .fold(0, |set, &dimension| set | 1 << dimension as u8),
        )
    }

    pub fn has(self, dimension: Dimension) -> bool {
        self.0 >> dimension as u8 & 1 == 1
    }

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// `at`, with 0 along every other dimension.
    pub fn project(self, at: Coordinates) -> Coordinates {
        std::array::from_fn(|axis| at[axis] * u16::from(self.0 >> axis & 1))
    }
}
