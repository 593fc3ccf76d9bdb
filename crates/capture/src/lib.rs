//! Records and the capture file: write, read, recover.
