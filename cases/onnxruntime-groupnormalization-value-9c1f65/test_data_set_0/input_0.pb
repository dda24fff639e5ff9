
Bx0Júdúdþd