2b
bBx0