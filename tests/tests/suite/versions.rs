//! A solver's version rises whenever its results change.
