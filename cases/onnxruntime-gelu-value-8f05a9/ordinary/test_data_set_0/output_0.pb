
By0Js)