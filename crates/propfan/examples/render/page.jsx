import { renderToString } from "react-dom/server";

const Price = ({ cents }) => <span className="price">${(cents / 100).toFixed(2)}</span>;

const Page = ({ title, products }) => (
  <main>
    <h1>{title}</h1>
    <ul>{products.map(({ name, cents }) => <li key={name}>{name} <Price cents={cents} /></li>)}</ul>
  </main>
);

globalThis.renderPage = (title, products) => renderToString(<Page title={title} products={products} />);
