
Bx0Jddd