//! How to reach an agent, and the files that say so.
