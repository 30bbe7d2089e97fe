//! Numbers in the type that their file stores them in.

use std::fmt;

macro_rules! types {
    ($($variant:ident $type:ident $name:literal,)*) => {
        /// The type of stored [`Values`]. It displays as NumPy's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Dtype {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant,)*
        }

        /// A flat array in the machine's byte order. Make one from a `Vec` with `into`.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Values {
            $(#[doc = concat!("`", stringify!($type), "` values.")] $variant(Vec<$type>),)*
        }

        impl Dtype {
            /// Bytes per value.
            pub fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$type>(),)*
                }
            }

            pub(crate) fn no_values(self) -> Values {
                match self {
                    $(Self::$variant => Values::$variant(Vec::new()),)*
                }
            }
        }

        impl fmt::Display for Dtype {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }

        impl Values {
            /// The type of the values.
            pub fn dtype(&self) -> Dtype {
                match self {
                    $(Self::$variant(_) => Dtype::$variant,)*
                }
            }
        }

        $(impl From<Vec<$type>> for Values {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values)
            }
        })*
    };
}

types! {
    U8 u8 "uint8",
    I8 i8 "int8",
    U16 u16 "uint16",
    I16 i16 "int16",
    U32 u32 "uint32",
    I32 i32 "int32",
    U64 u64 "uint64",
    I64 i64 "int64",
    F32 f32 "float32",
    F64 f64 "float64",
}

/// Evaluates `$body` with `$vector` bound to the `Vec` inside some [`Values`].
macro_rules! with_vector {
    ($values:expr, $vector:ident => $body:expr) => {
        match $values {
            $crate::Values::U8($vector) => $body,
            $crate::Values::I8($vector) => $body,
            $crate::Values::U16($vector) => $body,
            $crate::Values::I16($vector) => $body,
            $crate::Values::U32($vector) => $body,
            $crate::Values::I32($vector) => $body,
            $crate::Values::U64($vector) => $body,
            $crate::Values::I64($vector) => $body,
            $crate::Values::F32($vector) => $body,
            $crate::Values::F64($vector) => $body,
        }
    };
}
pub(crate) use with_vector;

impl Values {
    pub(crate) fn len(&self) -> usize {
        with_vector!(self, vector => vector.len())
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        with_vector!(self, vector => vector.truncate(length));
    }

    /// Every value, converted to `T`.
    pub fn to_real<T: nnls_core::Real>(&self) -> Vec<T> {
        use nnls_core::Element;
        with_vector!(self, vector => vector.iter().map(|value| T::from_f64(value.to_f64())).collect())
    }
}
