"""The capstone: a flow as a variational family, and five detectors under one protocol."""
