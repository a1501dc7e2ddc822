"""Steps that span methods: cells to network, network to cells."""
